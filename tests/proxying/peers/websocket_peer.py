"""A websockets server and client: `serve`, or `call HOST:PORT`."""

import os
import sys

from websockets.exceptions import ConnectionClosed
from websockets.sync import client, server


def echo(socket):
    socket.send("welcome")
    for message in socket:
        if message == "leave":
            return socket.close(4000, "bye")
        socket.send(message)


def serve():
    with server.serve(echo, "127.0.0.1", 0, subprotocols=["chat"], max_size=None) as listening:
        print("port", listening.socket.getsockname()[1], flush=True)
        listening.serve_forever()


def call(address):
    with client.connect(f"ws://{address}/chat", subprotocols=["chat"], max_size=None) as socket:
        assert (socket.subprotocol, socket.recv()) == ("chat", "welcome")
        assert "permessage-deflate" in socket.response.headers["Sec-WebSocket-Extensions"]
        for message in "", "caf\u00e9", os.urandom(3_000_000):
            socket.send(message)
            assert socket.recv() == message
        socket.send(["in ", "fragments"])
        assert socket.recv() == "in fragments"
        assert socket.ping().wait(20)
        socket.send("leave")
        try:
            socket.recv()
        except ConnectionClosed as closed:
            print("closed with", closed.rcvd.code, closed.rcvd.reason)


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
