"""Which requests the server answers: those of 3D Slicer's module, and none that another site's page makes."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

ROUTES = {
    "GET": r"/(info|train|scoring|datastore)/?|/datastore/(image|label)(/info)?",
    "HEAD": r"/datastore/(image|label)",
    "POST": r"/(activelearning|infer|scoring|train)/\w+|/train/?",
    "PUT": r"/datastore/?|/datastore/(image|label)",
    "DELETE": r"/train/?",
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    # Only browsers send these two. The server has no page, so a request from any page is another site's.
    if "origin" in request.headers or request.headers.get("sec-fetch-site", "none") != "none":
        return JSONResponse({"detail": "Requests from web pages are refused."}, 403)
    if not re.fullmatch(ROUTES.get(request.method, ""), request.scope["path"]):
        return JSONResponse({"detail": "The server has only the routes that 3D Slicer's module needs."}, 404)
    return await answer(request)
