driver: command
needs:
  - {program: uvicorn, install: "install it with 'apt-get install uvicorn' or 'pip install uvicorn'"}
command: uvicorn app:app --host 127.0.0.1 --port {{.Port}} --lifespan off
env:
  # A cached module of the same size and age would be taken for the new one.
  PYTHONDONTWRITEBYTECODE: "1"
version-regex: 'from (\w+)'
log: {began: "began ", answered: '" 200'}
