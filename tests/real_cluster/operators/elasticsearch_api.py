"""Answers ECK as an Elasticsearch would that is always green and has no shards to move."""

import json
import socket
import ssl
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from podgrid_engine.workloads.controllers.elasticsearch import VERSION_LABEL
from tests.real_cluster.controllers.kubelets import condition
from tests.real_cluster.operators.cluster import is_terminating

ADDRESS = "127.0.0.1"
_PORT = 9200
_TLS_HANDSHAKE = b"\x16"
_CONSTANT_ANSWERS = {
    "/": {"cluster_uuid": "uuid"},
    "/_cluster/health": {"status": "green"},
    "/_license": {"license": {"type": "basic"}},
    "/_cat/shards": [],
}


class ElasticsearchApi(ThreadingHTTPServer):
    """Serves every case, with and without TLS. The host's name tells the namespace."""

    request_queue_size = 128

    def __init__(self, cluster, certificate, key):
        super().__init__((ADDRESS, _PORT), _ElasticsearchHandler)
        self.cluster = cluster
        # By namespace: when ECK asked for the license, as it does once in each look at a cluster.
        self.looked_at = defaultdict(list)
        self._shutdowns = defaultdict(dict)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(certificate, key)

    def finish_request(self, request, client_address):
        if request.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            request = self._context.wrap_socket(request, server_side=True)
        with request:
            super().finish_request(request, client_address)

    def handle_error(self, request, client_address):
        """The operator hangs up when it is stopped."""

    def answer(self, namespace, method, path, body):
        if path == "/_license":
            self.looked_at[namespace].append(time.monotonic())
        shutdowns = self._shutdowns[namespace]
        match method, path.split("/")[1:]:
            case "PUT", ["_nodes", node, "shutdown"]:
                shutdowns[node] = {"node_id": node, "type": body["type"], "status": "COMPLETE"}
            case "DELETE", ["_nodes", node, "shutdown"]:
                shutdowns.pop(node, None)
            case "GET", ["_nodes", node, "shutdown"]:
                return {"nodes": [shutdowns[node]] if node in shutdowns else []}
            case "GET", ["_nodes", "shutdown"]:
                return {"nodes": list(shutdowns.values())}
            case "GET", ["_nodes", *_]:
                return {"nodes": self._members(namespace)}
        return _CONSTANT_ANSWERS.get(path, {})

    def _members(self, namespace):
        return {
            metadata["name"]: {"name": metadata["name"], "version": version}
            for pod in self.cluster.every("Pod")
            if (metadata := pod["metadata"])["namespace"] == namespace
            if (version := metadata["labels"].get(VERSION_LABEL))
            if condition(pod, "Ready") == "True" and not is_terminating(pod)
        }


class _ElasticsearchHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        namespace = self.headers["Host"].partition(":")[0].removesuffix(".svc").rpartition(".")[2]
        answer = self.server.answer(namespace, self.command, self.path.partition("?")[0], sent)
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
