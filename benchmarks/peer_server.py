"""The least that puts a peer behind HTTP. It answers with 17 of its points, as we do."""

import os

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from benchmarks.systems import SYSTEMS

app, system = FastAPI(), SYSTEMS[os.environ["PEER"]]()


@app.get("/health")
async def health() -> str:
    return "ok"


@app.post("/align")
async def align(request: Request) -> JSONResponse:
    image = system.decode(await request.body())
    return JSONResponse([system.points(face, image, 17) for face in system.find(image)])
