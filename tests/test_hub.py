"""What a download says when the hub fails. The hub here is a server on the loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import run_python

pytestmark = pytest.mark.hybrid
CONFIG = {"architecture": "a", "mean": [0] * 3, "std": [1] * 3, "interpolation": "bicubic"}


class Hub(BaseHTTPRequestHandler):
    """A model's name says how to answer for it."""

    def do_HEAD(self):
        self.server.agents.add(self.headers["User-Agent"])
        name = self.path.split("/")[2]
        late = name.startswith("late") and self.command == "GET"
        status = int(name[-3:]) if name.isdigit() or late else 200
        if name.startswith("open") and self.path.endswith("/model.safetensors"):
            status = int(name[-3:])
        body = json.dumps(CONFIG | {"model_cfg": {}, "path": self.path}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound" if name == "404" else "EntryNotFound")
        self.end_headers()
        if self.command == "GET" and name != "cut":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


def test_each_failure_names_its_cause_and_a_cleared_cache_is_filled_again(tmp_path):
    script = """
        import os, shutil, time
        time.sleep = lambda seconds: None  # between the client's own retries
        from scenebow._networks.checkpoint import find_checkpoint

        for name in ["404", "503", "429", "late503", "late429", "cut", "open503"]:
            try:
                find_checkpoint(f"owner/{name}")
            except Exception as error:
                print(type(error).__name__, f"owner/{name}" in str(error))
        print({os.path.basename(find_checkpoint(f"owner/open{n}").weights) for n in (403, 404)})
        first = find_checkpoint("owner/fine")
        shutil.rmtree(os.environ["HF_HUB_CACHE"])
        print(find_checkpoint("owner/fine") == first and os.path.isfile(first.weights))
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.agents = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        here = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        folders = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
        printed = run_python(script, **here, **folders, HF_HUB_OFFLINE="0", no_proxy="127.0.0.1")
        server.shutdown()
    failures = "ValueError True", *["ConnectionError True"] * 6
    assert printed.splitlines() == [*failures, "{'open_clip_model.safetensors'}", "True"]
    assert not any("torch" in agent or "agent/" in agent for agent in server.agents)
