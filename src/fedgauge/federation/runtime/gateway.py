"""What each of the SuperLink's two ports answers. Flower's own app listens on neither.

An empty answer to a poll is held back until there is news, so nobody has to poll often.
"""

import asyncio
import contextlib
import time
from base64 import b64decode
from collections.abc import Callable

import httpx
from flwr.common.constant import TIMESTAMP_HEADER
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    TASK_TOKEN_HEADER,
)
from flwr.supercore.error import ApiErrorCode
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fedgauge.federation.runtime.https import KEY_HEADER, TIME_HEADER, VERSION_HEADER, Address
from fedgauge.federation.runtime.transfer import PIECE_BYTES
from fedgauge.version import __version__

# Not get-fab, by which Flower hands out code; nor register-node and unregister-node.
SITE_ROUTES = (
    *("activate-node", "deactivate-node", "send-node-heartbeat", "get-run"),
    *("pull-messages", "pull-object", "confirm-message-received", "push-messages", "push-object"),
)
LARGEST_BODY = 2 * PIECE_BYTES
SITE_HOLD_SECONDS, _COORDINATOR_HOLD_SECONDS = 15, 1
_PASSED_ON = (
    *("content-type", TASK_TOKEN_HEADER),
    *(FLEET_HTTP_PUBLIC_KEY_HEADER, FLEET_HTTP_SIGNATURE_HEADER, TIMESTAMP_HEADER),
)


class _News:
    def __init__(self) -> None:
        self.next = asyncio.Event()

    def announce(self) -> None:
        self.next.set()
        self.next = asyncio.Event()


class Gateway:
    """An ASGI app. Only a connection to the `control` socket gets more than `SITE_ROUTES`."""

    def __init__(
        self, flower: ASGIApp, control: Address, is_registered: Callable[[bytes], bool]
    ) -> None:
        self._control, self._is_registered = (control.host, control.port), is_registered
        self._flower = httpx.AsyncClient(
            transport=httpx.ASGITransport(flower), base_url="http://superlink", trust_env=False
        )
        self._turn = asyncio.Lock()  # SQLite has one writer, and sleeps when two meet
        self._for_sites, self._for_coordinator = _News(), _News()
        self._pushed = False  # the coordinator has, since its last poll
        self._replied: set[str] = set()  # the keys of the sites that have, since theirs
        self._sites_app = Starlette(
            routes=[
                Route(f"/v1/fleet/{name}", self._from_site, methods=["POST"], name=name)
                for name in SITE_ROUTES
            ]
        )
        self._sites_app.router.redirect_slashes = False
        runtime = Route("/v1/runtime/{name}", self._from_coordinator, methods=["POST"])
        self._control_app = Starlette(routes=[runtime, Mount("", flower)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._control_app if tuple(scope["server"]) == self._control else self._sites_app
        with contextlib.suppress(ClientDisconnect):
            await app(scope, receive, send)

    def release(self) -> None:
        """Answer the polls that are being held."""
        self._for_sites.announce()
        self._for_coordinator.announce()

    async def _from_site(self, request: Request) -> Response:
        if request.headers.get(VERSION_HEADER) != __version__:
            detail = f"The SuperLink runs fedgauge {__version__}. Install the same build here."
            code = ApiErrorCode.RUNTIME_VERSION_INCOMPATIBLE  # Flower's SuperNode prints it too
            return JSONResponse({"code": code, "detail": detail}, 412)
        arrived, path, body = time.time(), request.scope["path"], bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:  # Flower would read it all before checking the key
                return Response(status_code=413)
        if path.endswith("/push-messages") and not _holds_own_replies(bytes(body)):
            return Response(status_code=403)
        news, key = self._for_sites.next, request.headers.get(FLEET_HTTP_PUBLIC_KEY_HEADER, "")
        response = await self._pass_on(request, bytes(body))
        response.headers[TIME_HEADER] = repr(arrived)
        match path.rpartition("/")[2], response.status_code:
            case "activate-node", 412:  # well signed, but refused
                known = await run_in_threadpool(self._is_registered, b64decode(key))
                response.headers[KEY_HEADER] = "online" if known else "unknown"
            case "push-messages", 200:
                self._replied.add(key)
            case "pull-messages", 200:
                if key in self._replied:  # and by now it has pushed the objects too
                    self._replied.remove(key)
                    self._for_coordinator.announce()
                await _hold(response, news, SITE_HOLD_SECONDS)
        return response

    async def _from_coordinator(self, request: Request) -> Response:
        name, news = request.path_params["name"], self._for_coordinator.next
        response = await self._pass_on(request, await request.body())
        self._pushed |= name == "push-messages"
        if name == "pull-messages":
            if self._pushed:  # and by now their objects too
                self._for_sites.announce()
            self._pushed = False
            await _hold(response, news, _COORDINATOR_HOLD_SECONDS)
        return response

    async def _pass_on(self, request: Request, body: bytes) -> Response:
        headers = [(name, value) for name, value in request.headers.raw if _is_passed_on(name)]
        async with self._turn:
            answer = await self._flower.post(request.scope["path"], content=body, headers=headers)
        kind = answer.headers.get("content-type")
        return Response(answer.content, answer.status_code, media_type=kind)


def _holds_own_replies(body: bytes) -> bool:
    """Flower checks who signed the call, but would store a request, or another node's reply."""
    try:
        call = PushMessagesRequest.FromString(body)
    except DecodeError:
        return False
    return all(
        message.metadata.reply_to_message_id and message.metadata.src_node_id == call.node.node_id
        for message in call.messages_list
    )


def _is_passed_on(header: bytes) -> bool:
    return header.decode("latin-1") in _PASSED_ON


async def _hold(response: Response, news: asyncio.Event, seconds: float) -> None:
    if not response.body:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(news.wait(), seconds)
