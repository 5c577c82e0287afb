driver: command
needs:
  - {program: gunicorn, install: "install it with 'apt-get install gunicorn' or 'pip install gunicorn'"}
command: gunicorn app:app --bind {{.Addr}} --pid gunicorn.pid --access-logfile -
env:
  # A cached module of the same size and age would be taken for the new one.
  PYTHONDONTWRITEBYTECODE: "1"
version-regex: 'from (\w+)'
log: {began: "began ", answered: '" 200 '}
