"""Placement, and a stand-in for the network and image services that lists nothing."""

import json
import threading
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from placement.wsgi import init_application


def empty_list(environ: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
    collection = environ["PATH_INFO"].rsplit("/", 1)[-1].replace("-", "_")
    respond("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({collection: []}).encode()]


threading.Thread(target=make_server("127.0.0.1", 9696, empty_list).serve_forever).start()
make_server("127.0.0.1", 8778, init_application()).serve_forever()
