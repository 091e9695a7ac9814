"""A stand-in for the Hub on loopback, which huggingface_hub's own client talks to."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

TOKEN = "hf_write"


class Hub(ThreadingHTTPServer):
    """`repos` maps "models/owner/name" to its `private` flag and its `branches`, each a dict of files.

    A `free` account can create no Space but a static one. Look-ups answer with `look_up_status` if that is set.
    Commits wait for the event `open`. A request whose path holds a key of `replies` gets that body and status.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.drop_commits = {}, {}, False
        self.free, self.look_up_status, self.open = False, None, threading.Event()
        self.open.set()
        self.replies = {}

    def add(self, key, *, private=False, sdk=None):
        self.repos.setdefault(key, {"private": private, "sdk": sdk, "branches": {"main": {}}})

    def files(self, repo_id, branch="main", kind="models"):
        return self.repos[f"{kind}/{repo_id}"]["branches"][branch]


def commit_hash(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body=None, status=200, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body or ([] if body == [] else {})).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def scripted(self):
        found = [reply for part, reply in self.server.replies.items() if part in self.path]
        if found:
            self.reply(*found[0])
        return bool(found)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self.body()
        self.reply()

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self.body()
        if self.scripted():
            return None
        if path == "/api/validate-yaml":
            return self.reply()
        if self.token != TOKEN:
            return self.reply({"error": "No rights"}, 403 if self.token == "hf_read" else 401)
        if path == "/api/repos/create":
            asked = json.loads(body)
            kind, name = f"{asked.get('type', 'model')}s", f"{asked['organization'] or 'me'}/{asked['name']}"
            status = 409 if f"{kind}/{name}" in hub.repos else 200
            if hub.free and asked.get("sdk", "static") != "static":
                return self.reply({"error": "This needs a subscription"}, 402)
            hub.add(
                f"{kind}/{name}",
                private=asked.get("visibility") == "private" or asked.get("private", False),
                sdk=asked.get("sdk"),
            )
            return self.reply({"url": f"{hub.url}/{'spaces/' * (kind == 'spaces')}{name}"}, status)
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            return self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/blob/{o['oid']}"}}} for o in objects]}
            )
        repo, action, branch = re.fullmatch(r"/api/(\w+/[^/]+/[^/]+)/(\w+)/(.+)", path).groups()
        branches, branch = hub.repos[repo]["branches"], unquote(branch)
        if action == "branch":
            branches.setdefault(branch, dict(branches["main"]))
            return self.reply()
        if branch not in branches:
            return self.reply(status=404, X_Error_Code="RevisionNotFound")
        if action == "preupload":
            modes = {
                f["path"]: "lfs" if f["path"].endswith(".safetensors") else "regular" for f in json.loads(body)["files"]
            }
            return self.reply(
                {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}
            )
        hub.open.wait(60)
        if hub.drop_commits:
            return self.connection.close()
        for line in map(json.loads, body.splitlines()):
            if line["key"] in ("file", "lfsFile"):
                file = line["value"]
                branches[branch][file["path"]] = (
                    hub.blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                )
            elif line["key"] == "deletedFile":
                del branches[branch][line["value"]["path"]]
        sha = commit_hash(branches[branch])
        return self.reply({"commitOid": sha, "commitUrl": f"{hub.url}/{repo.removeprefix('models/')}/commit/{sha}"})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if self.scripted():
            return None
        if download := re.fullmatch(r"/(spaces/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            space, name, revision, rest = download.groups()
            key, action = (space or "models/") + name, "resolve"
        elif query := re.fullmatch(r"/api/(\w+/[^/]+/[^/]+)(?:/(revision|tree)/([^/]+)/?(.*))?", path):
            key, action, revision, rest = query.groups()
            if self.server.look_up_status:
                return self.reply(status=self.server.look_up_status)
        else:
            return self.reply(status=404)
        repo = self.server.repos.get(key)
        if repo is None or (repo["private"] and self.token != TOKEN):
            return self.reply(status=404, X_Error_Code="RepoNotFound")
        files = (repo["branches"] | {commit_hash(f): f for f in repo["branches"].values()}).get(revision or "main")
        if files is None:
            return self.reply(status=404, X_Error_Code="RevisionNotFound")
        sha = commit_hash(files)
        if action == "resolve" and rest in files:
            return self.reply(files[rest], ETag=hashlib.sha1(files[rest]).hexdigest(), X_Repo_Commit=sha)
        if action == "tree" and rest:
            files = {name: content for name, content in files.items() if name.startswith(f"{rest}/")}
        if rest and not (action == "tree" and files):
            return self.reply(status=404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        if action == "tree":
            return self.reply(
                [
                    {"type": "file", "path": p, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                    for p, c in files.items()
                ]
            )
        siblings = [{"rfilename": name} for name in files]
        facts = {"private": repo["private"], "sdk": repo.get("sdk"), "siblings": siblings, "tags": []}
        return self.reply({"id": key.partition("/")[2], "sha": sha, **facts})

    do_HEAD = do_GET


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The stand-in, with this process's client pointed at it and logged in."""
    from huggingface_hub import constants, hf_api
    from transformers.utils import hub as transformers_hub

    server = Hub()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    for client in (hf_api.api, transformers_hub.hf_api()):  # which were made before the endpoint was set
        monkeypatch.setattr(client, "endpoint", server.url)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield server
    server.shutdown()
    server.server_close()
