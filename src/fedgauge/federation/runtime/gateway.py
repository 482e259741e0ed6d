"""The gateway in front of Flower's SuperLink, which decides what each of the two ports serves.

It also turns Flower's polling into long polling: an empty answer is held back until there is a
message to fetch, so that neither sites nor the coordinator have to poll often.
"""

import asyncio
import contextlib
import time
from base64 import b64decode
from collections.abc import Callable

import httpx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.https import KEY_HEADER, TIME_HEADER, VERSION_HEADER, Address
from fedgauge.federation.runtime.transfer import PIECE_BYTES
from fedgauge.version import __version__

# Left out are get-fab, by which Flower hands out code, and register-node and unregister-node.
SITE_ROUTES = (
    "activate-node",
    "deactivate-node",
    "send-node-heartbeat",
    "get-run",
    "pull-messages",
    "pull-object",
    "confirm-message-received",
    "push-messages",
    "push-object",
)
LARGEST_BODY = 2 * PIECE_BYTES  # one piece of a message, with ample room for its framing
_SITE_HOLD_SECONDS = 15  # must be shorter than the time limit of a site's call
_COORDINATOR_HOLD_SECONDS = 1  # short, because it checks between polls that its sites are online
_FORWARDED_HEADERS = (
    "content-type",
    flower.TASK_TOKEN_HEADER,
    flower.FLEET_HTTP_PUBLIC_KEY_HEADER,
    flower.FLEET_HTTP_SIGNATURE_HEADER,
    flower.TIMESTAMP_HEADER,
)


class _Notifier:
    """Wakes the polls that are being held.

    A poll takes `next_event` before it asks Flower, so it cannot miss a message in between.
    """

    def __init__(self) -> None:
        self.next_event = asyncio.Event()

    def notify(self) -> None:
        self.next_event.set()
        self.next_event = asyncio.Event()


class Gateway:
    """An ASGI app that serves all of Flower on the control port, and `SITE_ROUTES` elsewhere.

    Parameters
    ----------
    superlink : ASGI app
        Flower's SuperLink, which listens on no port of its own.
    control : Address
        The address of the control port.
    is_registered : callable
        Says whether a public key, in PEM format, is registered.
    """

    def __init__(
        self, superlink: ASGIApp, control: Address, is_registered: Callable[[bytes], bool]
    ) -> None:
        self._control_address = (control.host, control.port)
        self._is_registered = is_registered
        self._superlink = httpx.AsyncClient(
            transport=httpx.ASGITransport(superlink), base_url="http://superlink", trust_env=False
        )
        self._database_lock = asyncio.Lock()  # SQLite has one writer, and sleeps when two collide
        self._site_polls = _Notifier()
        self._coordinator_polls = _Notifier()
        # A sender announces messages, uploads their content, and then polls. So its next poll
        # shows that the content is complete, and that the receiver can be woken.
        self._coordinator_has_sent = False
        self._keys_that_replied: set[str] = set()
        self._sites_app = Starlette(
            routes=[
                Route(f"/v1/fleet/{name}", self._serve_site, methods=["POST"], name=name)
                for name in SITE_ROUTES
            ]
        )
        self._sites_app.router.redirect_slashes = False
        runtime = Route("/v1/runtime/{name}", self._serve_coordinator, methods=["POST"])
        self._control_app = Starlette(routes=[runtime, Mount("", superlink)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        on_control_port = tuple(scope["server"]) == self._control_address
        app = self._control_app if on_control_port else self._sites_app
        with contextlib.suppress(ClientDisconnect):
            await app(scope, receive, send)

    def release_polls(self) -> None:
        """Answer all polls that are being held."""
        self._site_polls.notify()
        self._coordinator_polls.notify()

    async def _serve_site(self, request: Request) -> Response:
        if request.headers.get(VERSION_HEADER) != __version__:
            detail = f"The SuperLink runs fedgauge {__version__}. Install the same build here."
            code = flower.ApiErrorCode.RUNTIME_VERSION_INCOMPATIBLE  # a SuperNode prints it too
            return JSONResponse({"code": code, "detail": detail}, 412)
        arrived_at = time.time()
        route = request.scope["path"].rpartition("/")[2]
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:  # Flower would read it all before checking the key
                return Response(status_code=413)
        if route == "push-messages" and not _holds_only_callers_replies(bytes(body)):
            return Response(status_code=403)
        key = request.headers.get(flower.FLEET_HTTP_PUBLIC_KEY_HEADER, "")
        new_request = self._site_polls.next_event
        response = await self._forward(request, bytes(body))
        response.headers[TIME_HEADER] = repr(arrived_at)
        match route, response.status_code:
            case "activate-node", 412:  # the signature is valid, but the key may not join
                registered = await run_in_threadpool(self._is_registered, b64decode(key))
                response.headers[KEY_HEADER] = "online" if registered else "unknown"
            case "push-messages", 200:
                self._keys_that_replied.add(key)
            case "pull-messages", 200:
                if key in self._keys_that_replied:
                    self._keys_that_replied.remove(key)
                    self._coordinator_polls.notify()
                await _hold_if_empty(response, new_request, _SITE_HOLD_SECONDS)
        return response

    async def _serve_coordinator(self, request: Request) -> Response:
        route = request.path_params["name"]
        new_reply = self._coordinator_polls.next_event
        response = await self._forward(request, await request.body())
        if route == "push-messages":
            self._coordinator_has_sent = True
        elif route == "pull-messages":
            if self._coordinator_has_sent:
                self._site_polls.notify()
            self._coordinator_has_sent = False
            await _hold_if_empty(response, new_reply, _COORDINATOR_HOLD_SECONDS)
        return response

    async def _forward(self, request: Request, body: bytes) -> Response:
        headers = [
            (name, value)
            for name, value in request.headers.raw
            if name.decode("latin-1") in _FORWARDED_HEADERS
        ]
        path = request.scope["path"]
        async with self._database_lock:
            answer = await self._superlink.post(path, content=body, headers=headers)
        media_type = answer.headers.get("content-type")
        return Response(answer.content, answer.status_code, media_type=media_type)


def _holds_only_callers_replies(body: bytes) -> bool:
    """Check that every message in a site's call is a reply, and comes from that site.

    Flower checks who signed the call, but would store a request, or another node's reply.
    """
    try:
        call = flower.PushMessagesRequest.FromString(body)
    except DecodeError:
        return False
    return all(
        message.metadata.reply_to_message_id and message.metadata.src_node_id == call.node.node_id
        for message in call.messages_list
    )


async def _hold_if_empty(response: Response, event: asyncio.Event, seconds: float) -> None:
    if not response.body:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), seconds)
