"""Keystone. A token that is asked for under /brief lives for a few seconds, not an hour."""

from collections.abc import Iterable
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from keystone.server.wsgi import initialize_public_application
from oslo_config import cfg

BRIEF = "/brief"
keystone: WSGIApplication = initialize_public_application()


def serve(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    # The server takes one request at a time, so the setting is this request's alone.
    seconds = 4 if environ["PATH_INFO"].startswith(BRIEF) else 3600
    cfg.CONF.set_override("expiration", seconds, group="token")
    environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(BRIEF)
    return keystone(environ, respond)


make_server("127.0.0.1", 5000, serve).serve_forever()
