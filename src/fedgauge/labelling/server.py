"""The web server of the labelling page. It serves one user, on this machine only."""

import logging
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import jinja2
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
from fedgauge.records import Json

logger = logging.getLogger(__name__)

_HOST = "127.0.0.1"


def application(session: Session, token: str) -> Starlette:
    """Make the app. Every request needs the `token`."""
    nonce = secrets.token_urlsafe(16)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    html = templates.get_template("page.html").render(nonce=nonce)
    one_of_each_case = {question.case: question for question in session.questions}.values()
    shown_rows = {row for each in one_of_each_case for row in session.display.image_rows(each)}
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

    def reply(change: Callable[[], Json]) -> Response:
        """Coroutines call this, and it never yields, so no two changes can overlap."""
        try:
            return JSONResponse(change())
        except InputError as error:
            return JSONResponse(session.state() | {"error": str(error)}, 409)

    async def page(request: Request) -> Response:
        return HTMLResponse(html)

    async def state(request: Request) -> Response:
        return reply(lambda: session.state(request.path_params.get("place")))

    async def answer(request: Request) -> Response:
        place, version = request.path_params["place"], request.path_params["version"]
        value = (await request.body()).decode(errors="replace")
        return reply(lambda: session.answer(place, value, version))

    async def undo(request: Request) -> Response:
        return reply(lambda: session.undo(request.path_params["version"]))

    async def reveal(request: Request) -> Response:
        return reply(lambda: session.reveal(request.path_params["version"]))

    def image(request: Request) -> Response:
        row = request.path_params["row"]
        try:
            if row in shown_rows:
                return Response(session.display.picture(row), media_type="image/png")
        except InputError as error:  # it names the file, which the clinician must not see
            logger.warning("%s", error)
        return Response(status_code=404)

    routes = [
        Route("/", page),
        Route("/state", state),
        Route("/state/{place:int}", state),
        Route("/answer/{place:int}/{version}", answer, methods=["POST"]),
        Route("/undo/{version}", undo, methods=["POST"]),
        Route("/reveal/{version}", reveal, methods=["POST"]),
        Route("/image/{row:int}", image),
    ]
    middleware = [
        Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"]),
        Middleware(BaseHTTPMiddleware, dispatch=guard),
    ]
    return Starlette(routes=routes, middleware=middleware)


def serve(session: Session, port: int, announce: Callable[[str], object], browser: bool) -> None:
    """Serve the page until the user interrupts. `announce` gets its address; port 0 is any."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another --port.") from None
    address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
    with listener, suppress(KeyboardInterrupt):
        app = application(session, token)
        config = uvicorn.Config(
            app, ws="none", log_level="warning", access_log=False, log_config=None
        )
        announce(address)
        with _opened_in_browser(address) if browser else nullcontext():
            uvicorn.Server(config).run(sockets=[listener])


@contextmanager
def _opened_in_browser(address: str) -> Iterator[None]:
    """Every account can read a command's arguments, so the browser gets a private file instead."""
    with tempfile.TemporaryDirectory(prefix="fedgauge-") as folder:  # only its owner can open it
        redirect = Path(folder, "open.html")
        redirect.touch(mode=0o600)
        redirect.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
        # Some browsers' commands return only when the browser is closed.
        threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()
        yield
