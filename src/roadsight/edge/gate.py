"""What a request must pass before its body is read."""

import secrets
from collections.abc import Callable, Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roadsight.edge.messages import MOST_BODY_BYTES

_TOO_LARGE = f"body: it is over the limit of {MOST_BODY_BYTES >> 20} MB"
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


class Gate:
    def __init__(self, app: ASGIApp, token: str, public: Collection[str], on_answer: Callable[[int], None]) -> None:
        self._app, self._token, self._public, self._on_answer = app, token.encode(), public, on_answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, read = Headers(scope=scope), 0

        async def limited() -> Message:
            nonlocal read
            message = await receive()
            if (read := read + len(message.get("body", b""))) > MOST_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
                )
                self._on_answer(message["status"])
            await send(message)

        scheme, _, token = headers.get("authorization", "").partition(" ")
        known = scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode("latin-1"), self._token)
        app = self._app
        if not known and scope["path"] not in self._public:
            app = JSONResponse(
                {"detail": "authorization: the token is missing or wrong"}, 401, {"WWW-Authenticate": "Bearer"}
            )
        elif int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            app = JSONResponse({"detail": _TOO_LARGE}, 413)
        return await app(scope, limited, marked)
