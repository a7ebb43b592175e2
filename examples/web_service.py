"""A web service that classifies texts, as a WSGI application with only the standard library beside textclf.

    python web_service.py router.tclf 8000
    curl --data '{"texts": ["Where is my parcel?"]}' localhost:8000/predict

In production, give it to a WSGI server: gunicorn --preload 'web_service:serve_file("router.tclf")'
With no arguments, it trains on the example tickets and answers one request of its own, without opening a port.
"""

import io
import json
import sys
from pathlib import Path
from wsgiref.simple_server import make_server

import textclf_cli

LARGEST_BODY = 1_000_000  # bytes


def serve_file(path):
    return make_application(textclf_cli.load(path))


def make_application(model):
    """One model, loaded once, serves every request and thread."""

    def application(environ, start_response):
        status, reply = answer(model, environ)
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(reply).encode()]

    return application


def answer(model, environ):
    """The status and the JSON reply for a request."""
    if (environ["REQUEST_METHOD"], environ["PATH_INFO"]) != ("POST", "/predict"):
        return "404 Not Found", {"error": "POST to /predict"}
    length = environ.get("CONTENT_LENGTH", "")
    if not length.isdecimal():
        return "411 Length Required", {"error": "send a Content-Length"}
    if len(length) > 10 or int(length) > LARGEST_BODY:
        return "413 Content Too Large", {"error": f"send at most {LARGEST_BODY} bytes"}
    try:
        texts = json.loads(environ["wsgi.input"].read(int(length)))["texts"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return "400 Bad Request", {"error": 'send JSON such as {"texts": ["Where is my parcel?"]}'}
    # Strings only: a record may carry a tokenizer stamp, which names a file to read.
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        return "400 Bad Request", {"error": '"texts" must be a list of strings'}
    return "200 OK", {"answers": model.predict(texts)}


def demonstrate():
    with Path(__file__).with_name("tickets.jsonl").open(encoding="utf-8") as lines:
        application = make_application(textclf_cli.train(map(json.loads, lines)))
    body = json.dumps({"texts": ["Please refund the second charge."]}).encode()
    request = {"REQUEST_METHOD": "POST", "PATH_INFO": "/predict", "CONTENT_LENGTH": str(len(body))}
    (reply,) = application(request | {"wsgi.input": io.BytesIO(body)}, lambda status, headers: print(status))
    print(reply.decode())


if __name__ == "__main__":
    if len(sys.argv) == 1:
        demonstrate()
    else:
        port = int(sys.argv[2]) if len(sys.argv) > 2 else 8000
        with make_server("127.0.0.1", port, serve_file(sys.argv[1])) as server:
            print(f"listening on http://127.0.0.1:{server.server_port}/predict", flush=True)
            server.serve_forever()
