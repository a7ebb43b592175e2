"""The example service, called as a WSGI server would call it."""

import io
import json
import runpy
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest
from helpers import ROOT

import textclf_cli


@pytest.fixture
def post(model):
    application = validator(runpy.run_path(ROOT / "examples/web_service.py")["serve_file"](model))

    def call(body, **changes):
        environ = {"REQUEST_METHOD": "POST", "SCRIPT_NAME": "", "PATH_INFO": "/predict", "QUERY_STRING": ""}
        environ |= {"CONTENT_LENGTH": str(len(body)), "wsgi.input": io.BytesIO(body)} | changes
        setup_testing_defaults(environ)
        statuses = []
        parts = application(environ, lambda status, headers: statuses.append(status))
        reply = json.loads(b"".join(parts))
        parts.close()
        return int(statuses[0].split()[0]), reply

    return call


def test_it_answers_as_the_model_does(post, model):
    texts = ["soup", "", "goal \ud83d"]
    expected = {"answers": textclf_cli.load(model).predict(texts)}
    assert post(json.dumps({"texts": texts}).encode()) == (200, expected)


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"{}", b'{"texts": "soup"}', b'{"texts": [{}]}', b"[" * 9999])
def test_a_bad_body_is_the_clients_error(post, body):
    assert post(body)[0] == 400


def test_other_requests_are_refused(post):
    assert post(b"", REQUEST_METHOD="GET")[0] == 404
    assert post(b"", CONTENT_LENGTH="")[0] == 411
    assert post(b"", CONTENT_LENGTH="1000001")[0] == 413
