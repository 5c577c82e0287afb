import os
import time

BODY = b"Hello from {{.Version}}"


def app(environ, start_response):
    method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
    os.write(1, f"began {method} {path}?{environ['QUERY_STRING']}\n".encode())
    if path == "/slow":
        time.sleep(2)
    start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(BODY)))])
    return [BODY]
