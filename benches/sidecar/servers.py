"""The app, and the proxies that stand before it.

Each proxy has one worker and does the same work: a whitelist, a limit that is never reached, failure accounting,
`X-Forwarded-For`, and pooled connections to the app.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig import PROXY_CORE, Server, free_port, serving

PEERS = ["nginx", "haproxy", "envoy"]
ORDER = (
    '{"order":12345,"items":[{"sku":"A-1001","quantity":2,"cents":1999},{"sku":"B-2002","quantity":1,"cents":4950},'
    '{"sku":"C-3003","quantity":7,"cents":125}],"currency":"EUR","status":"awaiting-dispatch"}'
)
GRPC_MESSAGE = b"\0" + len(ORDER).to_bytes(4, "big") + ORDER.encode()
RULES = """
[rules.local]
kind = "whitelist"
callers = ["127.0.0.0/8"]

[rules.cap]
kind = "limit"
limit = "4000000/4s"
per = "caller"

[rules.failures]
kind = "breaker"
failure_rate = "50%"
min_requests = 100
"""


@dataclass(frozen=True)
class Job:
    """What a proxy is set up for."""

    app_port: int
    http2: bool = False
    grpc: bool = False
    websocket: bool = False
    tls: bool = False
    # These two are for Weirgate alone. The peers do their usual work.
    egress: bool = False
    store: str | None = None


@dataclass(frozen=True)
class Stage:
    """A folder with the files that loads need, and the app: nginx, with an order, a 1 MiB file and a gRPC method."""

    binary: str
    folder: Path
    app: Server
    grpc_port: int

    @contextmanager
    def proxy(self, name: str, job: Job, core: int | None = PROXY_CORE) -> Iterator[Server]:
        port = free_port()
        command = {"weirgate": weirgate, "nginx": nginx, "haproxy": haproxy, "envoy": envoy}[name](self, job, port)
        with serving(command, port, core) as server:
            yield server

    def sidecar(self, service: str, listen: int, upstream: int) -> list[object]:
        return [
            *(self.binary, "sidecar", "--service", service, "--listen", f"127.0.0.1:{listen}", "--upstream", upstream),
            *("--state-dir", self.folder / "state", "--log-level", "warn"),
        ]

    def write(self, name: str, content: str | bytes) -> Path:
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / name

    def nginx(self, name: str, http: str) -> list[object]:
        folders = " ".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = f"""daemon off; master_process off; pid {name}.pid; events {{ worker_connections 8192; }}
            http {{ access_log off; keepalive_requests 100000000; {folders} {http} }}"""
        return ["nginx", "-p", self.folder, "-e", "stderr", "-c", self.write(f"{name}.conf", config)]


@contextmanager
def stage(binary: str) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as name:
        port, grpc_port, folder = free_port(), free_port(), Path(name)
        bare = Stage(binary, folder, Server(0, port), grpc_port)
        bare.write("1m", os.urandom(1 << 20))
        bare.write("message", GRPC_MESSAGE)
        bare.write("rules.toml", RULES)
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        subprocess.run([*certify.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)
        bare.write("pair", (folder / "cert").read_text() + (folder / "key").read_text())
        # A mirror has nginx read a call's message before it answers, as a gRPC server does.
        sites = f"""
            server {{ listen 127.0.0.1:{port} backlog=4096; default_type application/json;
                location = /files/1m {{ sendfile on; alias 1m; }}
                location / {{ return 200 '{ORDER}'; }} }}
            server {{ listen 127.0.0.1:{grpc_port} http2; default_type application/grpc; root .; etag off;
                open_file_cache max=4;
                location / {{ mirror /read; try_files /message =404; error_page 405 =200 /message; }}
                location = /read {{ return 204; }}
                location = /message {{ add_trailer grpc-status 0; }} }}"""
        with serving(bare.nginx("app", sites), port) as app:
            yield Stage(binary, folder, app, grpc_port)


def weirgate(stage: Stage, job: Job, port: int) -> list[object]:
    command = stage.sidecar("race", free_port() if job.egress else port, job.app_port)
    command += ["--threads", 1, "--rules", stage.folder / "rules.toml"]
    command += ["--tls-cert", stage.folder / "cert", "--tls-key", stage.folder / "key"] * job.tls
    return command + ["--egress", port] * job.egress + ["--store", job.store] * bool(job.store)


def nginx(stage: Stage, job: Job, port: int) -> list[object]:
    module = "grpc" if job.grpc else "proxy"
    hop = "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    site = f"""
        limit_req_zone $binary_remote_addr zone=callers:1m rate=1000000r/s;
        limit_req zone=callers burst=1000000 nodelay;
        allow 127.0.0.0/8; deny all;
        upstream app {{ server 127.0.0.1:{job.app_port} max_fails=100; keepalive 1024; keepalive_requests 100000000; }}
        proxy_http_version 1.1; proxy_max_temp_file_size 0; proxy_buffers 8 64k;
        {hop if job.websocket else 'proxy_set_header Connection "";'}
        proxy_set_header Host $http_host;
        {module}_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        server {{
            listen 127.0.0.1:{port} backlog=4096 {"http2" * job.http2} {"ssl" * job.tls};
            {"ssl_certificate cert; ssl_certificate_key key; ssl_protocols TLSv1.3;" * job.tls}
            location / {{ {module}_pass {"grpc" if job.grpc else "http"}://app; }}
        }}"""
    return stage.nginx("nginx", site)


def haproxy(stage: Stage, job: Job, port: int) -> list[object]:
    config = f"""
        global
            nbthread 1
            maxconn 4096
        defaults
            mode http
            timeout connect 5s
            timeout client 60s
            timeout server 60s
        frontend sidecar
            bind 127.0.0.1:{port} {f"ssl crt {stage.folder}/pair" * job.tls}
            option forwardfor
            stick-table type ip size 10k expire 60s store http_req_rate(4s),http_req_cnt,http_fail_cnt
            http-request deny unless {{ src 127.0.0.0/8 }}
            http-request track-sc0 src
            http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 4000000 }}
            default_backend app
        backend app
            http-reuse always
            server app 127.0.0.1:{job.app_port} {"proto h2" * job.grpc} check inter 60s observe layer7 error-limit 100
    \n"""
    return ["haproxy", "-f", stage.write("haproxy.cfg", config)]


def envoy(stage: Stage, job: Job, port: int) -> list[object]:
    def typed(kind: str, **fields: object) -> dict[str, object]:
        return {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **fields}

    def plugin(kind: str, **fields: object) -> dict[str, object]:
        return {"name": kind, "typed_config": typed(kind, **fields)}

    def at(port: int) -> dict[str, object]:
        return {"address": {"socket_address": {"address": "127.0.0.1", "port_value": port}}}

    always = {"default_value": {"numerator": 100}}
    local = {"direct_remote_ip": {"address_prefix": "127.0.0.0", "prefix_len": 8}}
    route = {"match": {"prefix": "/"}, "route": {"cluster": "app"}}
    manager = plugin(
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="sidecar",
        use_remote_address=True,
        generate_request_id=False,
        upgrade_configs=[{"upgrade_type": "websocket"}] * job.websocket,
        route_config={"virtual_hosts": [{"name": "app", "domains": ["*"], "routes": [route]}]},
        http_filters=[
            plugin(
                "filters.http.rbac.v3.RBAC",
                rules={"policies": {"local": {"permissions": [{"any": True}], "principals": [local]}}},
            ),
            plugin(
                "filters.http.local_ratelimit.v3.LocalRateLimit",
                stat_prefix="limit",
                token_bucket={"max_tokens": 4_000_000, "tokens_per_fill": 4_000_000, "fill_interval": "4s"},
                filter_enabled=always,
                filter_enforced=always,
            ),
            plugin("filters.http.router.v3.Router"),
        ],
    )
    chain: dict[str, object] = {"filters": [manager]}
    if job.tls:
        pair = {"certificate_chain": {"filename": f"{stage.folder}/cert"}, "private_key": {"filename": f"{stage.folder}/key"}}
        context = {"tls_certificates": [pair]}
        chain["transport_socket"] = plugin("transport_sockets.tls.v3.DownstreamTlsContext", common_tls_context=context)
    cluster: dict[str, object] = {
        "name": "app",
        "connect_timeout": "5s",
        "outlier_detection": {"consecutive_5xx": 100},
        "circuit_breakers": {"thresholds": [{"max_connections": 4096, "max_pending_requests": 4096, "max_requests": 4096}]},
        "load_assignment": {"cluster_name": "app", "endpoints": [{"lb_endpoints": [{"endpoint": at(job.app_port)}]}]},
    }
    if job.grpc:
        kind = "upstreams.http.v3.HttpProtocolOptions"
        options = typed(kind, explicit_http_config={"http2_protocol_options": {}})
        cluster["typed_extension_protocol_options"] = {f"envoy.extensions.{kind}": options}
    resources = {"listeners": [{**at(port), "filter_chains": [chain]}], "clusters": [cluster]}
    config = stage.write("envoy.json", json.dumps({"static_resources": resources}))
    return ["envoy", "-c", config, "--concurrency", 1, "-l", "error", "--disable-hot-restart"]
