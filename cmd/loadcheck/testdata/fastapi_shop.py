"""A FastAPI app, which checks each request against its own description. It prints its URL."""
import enum
import socket
from typing import List, Optional

import uvicorn
from fastapi import Depends, FastAPI, Header, Path, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

app = FastAPI()


class Size(str, enum.Enum):
    small = "small"
    large = "large"


class Item(BaseModel):
    name: str = Field(example="pen")
    sizes: List[Size]
    parent: Optional["Item"] = None


@app.get("/items")
def items(ids: List[int] = Query(example=[1, 2]), limit: int = 10, x_tenant: str = Header(example="a")): ...


@app.get("/items/{id}/{size}", dependencies=[Depends(HTTPBearer())])
def item(size: Size, id: int = Path(example=7)): ...


@app.post("/items")
def add(item: Item): ...


@app.get("/health")
def health(): ...


@app.get("/users/{name}")
def user(name: str): ...


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
