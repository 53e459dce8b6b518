"""Starts the binary with the arguments and variables of each deploy example, moved to free ports on loopback."""

import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def examples():
    lines = Path("deploy/orders.env").read_text().splitlines()
    yield "systemd", ["sidecar"], {"WEIRGATE_SERVICE": "orders"} | dict(line.split("=") for line in lines if line[0] != "#")
    for name, service in yaml.safe_load(Path("deploy/compose.yaml").read_text())["services"].items():
        if "build" in service:
            yield f"Compose {name}", service["command"], service["environment"]
    deployment = next(yaml.safe_load_all(Path("deploy/kubernetes.yaml").read_text()))
    sidecar = deployment["spec"]["template"]["spec"]["containers"][1]
    yield "Kubernetes", sidecar["args"], {each["name"]: each.get("value", "127.0.0.1") for each in sidecar["env"]}


for name, arguments, variables in examples():
    with tempfile.TemporaryDirectory() as folder:
        moved = {key: "127.0.0.1:0" for key in ["WEIRGATE_LISTEN", "WEIRGATE_CONSOLE_LISTEN", "WEIRGATE_ADMIN", "WEIRGATE_EGRESS"] if key in variables}
        moved |= {"WEIRGATE_STATE_DIR": folder, "WEIRGATE_STORE": f"sqlite:{folder}/store.db"}
        moved |= {"WEIRGATE_UPSTREAM": f"unix:{folder}/app.sock"} if "WEIRGATE_UPSTREAM" in variables else {}
        command = ["timeout", "30", sys.argv[1], *arguments]
        with subprocess.Popen(command, env=variables | moved, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            said = []
            for line in process.stdout:
                said.append(line)
                if "listening on" in line:
                    break
            else:
                sys.exit(f"{name} did not start:\n{''.join(said)}")
            process.terminate()
    print(f"{name} starts")
