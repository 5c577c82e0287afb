import asyncio
import os

BODY = b"Hello from {{.Version}}"


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    os.write(1, f"began {scope['method']} {scope['path']}?{scope['query_string'].decode()}\n".encode())
    if scope["path"] == "/slow":
        await asyncio.sleep(2)
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(BODY))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": BODY})
