"""A grpcio server and client that exchange plain bytes: `serve`, or `call HOST:PORT`."""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

LARGE_METADATA = [("grpc.max_metadata_size", 1 << 17)]


def serve():
    ended = queue.Queue()

    def echo(request, context):
        metadata = [pair for pair in context.invocation_metadata() if pair.key.startswith("note")]
        context.send_initial_metadata(metadata)
        context.set_trailing_metadata(metadata)
        return request

    def fail(request, context):
        code, before, details = request.decode().split(" ", 2)
        yield from [b"message"] * int(before)
        context.abort(grpc.StatusCode[code], details)

    def hang(_, context):
        over = queue.Queue()
        context.add_callback(lambda: over.put(None))
        yield str(context.time_remaining()).encode()
        ended.put(over.get())

    methods = {
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Split": grpc.unary_stream_rpc_method_handler(lambda request, _: iter(request.split())),
        "Join": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"".join(requests)),
        "Chat": grpc.stream_stream_rpc_method_handler(lambda requests, _: (request.upper() for request in requests)),
        "Fail": grpc.unary_stream_rpc_method_handler(fail),
        "Hang": grpc.unary_stream_rpc_method_handler(hang),
        "AwaitEnd": grpc.unary_unary_rpc_method_handler(lambda *_: ended.get(timeout=20) or b"ended"),
    }
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("peer.Peer", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print("port", port, flush=True)
    server.wait_for_termination()


def failure(replies):
    received = []
    try:
        for reply in replies:
            received.append(reply)
    except grpc.RpcError as error:
        return error.code(), error.details(), len(received)
    raise AssertionError("the call succeeded")


def unary(channel):
    for message in b"", b"hi", bytes(range(256)) * 12_000:
        assert channel.unary_unary("/peer.Peer/Echo")(message) == message


def server_streaming(channel):
    assert list(channel.unary_stream("/peer.Peer/Split")(b"word " * 1000)) == [b"word"] * 1000


def client_streaming(channel):
    assert channel.stream_unary("/peer.Peer/Join")(iter([b"ab"] * 1000)) == b"ab" * 1000


def both_streaming(channel):
    outbox = queue.Queue()
    replies = channel.stream_stream("/peer.Peer/Chat")(iter(outbox.get, None))
    for word in b"one", b"two", b"three":
        outbox.put(word)
        assert next(replies) == word.upper()
        assert channel.unary_unary("/peer.Peer/Echo")(word) == word
    outbox.put(None)
    assert list(replies) == []


def cancellation(channel):
    replies = channel.unary_stream("/peer.Peer/Hang")(b"")
    next(replies)
    replies.cancel()
    assert channel.unary_unary("/peer.Peer/AwaitEnd")(b"") == b"ended"


def deadlines(channel):
    replies = channel.unary_stream("/peer.Peer/Hang")(b"", timeout=2)
    assert 0 < float(next(replies)) < 2.1
    # The app's timer starts later than ours, but either may fire first.
    assert failure(replies)[0] in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
    assert channel.unary_unary("/peer.Peer/AwaitEnd")(b"") == b"ended"


def metadata(channel):
    sent = [("note", "a"), ("note", "b, c"), ("note-bin", bytes(range(256)))]
    _, done = channel.unary_unary("/peer.Peer/Echo").with_call(b"", metadata=sent)
    for received in done.initial_metadata(), done.trailing_metadata():
        assert [tuple(pair) for pair in received if pair[0].startswith("note")] == sent


def statuses(channel):
    fail = channel.unary_stream("/peer.Peer/Fail")
    for code in set(grpc.StatusCode) - {grpc.StatusCode.OK}:
        for before, details in (0, "caf\u00e9 100%"), (1, "e" * 20_480):
            assert failure(fail(f"{code.name} {before} {details}".encode())) == (code, details, before)
    assert failure(channel.unary_stream("/peer.Peer/Missing")(b""))[0] == grpc.StatusCode.UNIMPLEMENTED


def call(address):
    checks = unary, server_streaming, client_streaming, both_streaming, cancellation, deadlines, metadata, statuses
    with grpc.insecure_channel(address, LARGE_METADATA) as channel:
        for check in checks:
            check(channel)
    print(len(checks), "checks passed")


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
