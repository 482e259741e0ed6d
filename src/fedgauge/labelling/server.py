"""The web server of the labelling page. It serves one user, on this machine only."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import resources

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from fedgauge.errors import InputError
from fedgauge.labelling.session import Session

_HOST = "127.0.0.1"


def application(session: Session, picture: Callable[[int], bytes], token: str) -> Starlette:
    """Make the app. `picture` gives a case's image as PNG, and every request needs the `token`."""
    nonce = secrets.token_urlsafe(16)
    html = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    drawn_rows = {row for question in session.questions for row in question.rows}
    headers = {
        "Content-Security-Policy": (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; "
            "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
        ),
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
    }

    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response: Response = PlainTextResponse("Open the address that fedgauge printed.", 403)
        if secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
            response = await proceed(request)
        response.headers.update(headers)
        return response

    async def page(request: Request) -> Response:
        return HTMLResponse(html.replace("{nonce}", nonce))

    async def state(request: Request) -> Response:
        return JSONResponse(session.state(request.path_params.get("place")))

    async def answer(request: Request) -> Response:
        place = request.path_params["place"]
        try:
            session.record(place, (await request.body()).decode(errors="replace"))
        except InputError as error:
            return JSONResponse({"error": str(error)}, 409)
        return JSONResponse(session.state(place + 1))

    async def image(request: Request) -> Response:
        row = request.path_params["row"]
        if row not in drawn_rows:
            return Response(status_code=404)
        return Response(picture(row), media_type="image/png")

    routes = [
        Route("/", page),
        Route("/state", state),
        Route("/state/{place:int}", state),
        Route("/answer/{place:int}", answer, methods=["POST"]),
        Route("/image/{row:int}", image),
    ]
    middleware = [
        Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"]),
        Middleware(BaseHTTPMiddleware, dispatch=guard),
    ]
    return Starlette(routes=routes, middleware=middleware)


def serve(
    session: Session, picture: Callable[[int], bytes], port: int, announce: Callable[[str], object]
) -> None:
    """Serve the page until the user interrupts. `announce` gets its address; port 0 is any."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another --port.") from None
    with listener, suppress(KeyboardInterrupt):
        app = application(session, picture, token)
        announce(f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}")
        config = uvicorn.Config(app, log_level="warning", access_log=False, log_config=None)
        uvicorn.Server(config).run(sockets=[listener])
