"""The API's own documentation, from files that are installed with it."""

from importlib.metadata import distribution
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse, Response

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Regulars API</title><link rel="icon" href="data:,"><link rel="stylesheet" href="docs/swagger-ui.css"></head>
<body><div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script><script src="docs/start.js"></script></body></html>"""
_START = 'SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", validatorUrl: null });'
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def add_docs(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    def page() -> HTMLResponse:
        return HTMLResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})

    @app.get("/docs/{name}", include_in_schema=False)
    def asset(name: Literal["start.js", "swagger-ui.css", "swagger-ui-bundle.js"]) -> Response:
        if name == "start.js":
            return Response(_START, media_type="text/javascript")
        return FileResponse(str(distribution("swagger-ui-py").locate_file(f"swagger_ui/static/{name}")))

    generate = app.openapi

    def with_keys() -> dict[str, Any]:
        """`AuthMiddleware` checks keys, so FastAPI does not know of them."""
        schema = generate()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        return schema

    app.openapi = with_keys  # type: ignore[method-assign]
