"""A FastAPI application with each kind of input. It answers 422 to a request that does not match its document."""

import sys
from datetime import datetime
from enum import Enum
from typing import Annotated, Literal

import uvicorn
from fastapi import Body, Cookie, FastAPI, File, Form, Header, Path, Query, UploadFile
from pydantic import BaseModel, Field

app = FastAPI(title="Shelter")


class Size(str, Enum):
    small = "small"
    large = "large"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    size: Size
    born: datetime | None = None


class Pen(BaseModel):
    name: str = Field(pattern=r"^[a-z]{3}$")
    corner: tuple[int, int]
    labels: dict[str, int] = {}
    pens: list["Pen"] = []


class Filter(BaseModel):
    limit: int = Field(gt=0)
    tags: list[str]


@app.get("/pets")
def list_pets(sizes: Annotated[list[Size], Query()], after: Annotated[int, Query(alias="page[after]")], near: str | None = None) -> None: ...


@app.get("/search")
def search(terms: Annotated[Filter, Query()], x_trace: Annotated[str, Header()], session: Annotated[int, Cookie()]) -> None: ...


@app.post("/pets")
def adopt(pet: Annotated[Cat | Dog, Body(discriminator="kind")]) -> None: ...


@app.put("/pens/{name}")
def put_pen(name: str, pen: Pen, corner: bool) -> None: ...


@app.patch("/pens/{number}")
def patch_pen(number: Annotated[int, Path(ge=1)], pen: Pen | None = None) -> None: ...


@app.delete("/pens/{number}")
def delete_pen(number: int) -> None: ...


@app.post("/moves")
def move(cat: Cat, to: Pen, reason: Annotated[str, Body()]) -> None: ...


@app.post("/batches")
def batch(cats: list[Cat]) -> None: ...


@app.post("/counts")
def count(counts: dict[str, int]) -> None: ...


@app.post("/notes")
def note(text: Annotated[str, Body()]) -> None: ...


@app.post("/login")
def login(user: Annotated[str, Form()], scopes: Annotated[list[int], Form()]) -> None: ...


@app.post("/photos")
def upload(photos: list[UploadFile], chip: Annotated[bytes, File()], caption: Annotated[str, Form()], scan: UploadFile | None = None) -> None: ...


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
