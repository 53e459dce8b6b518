# What tests/proxying runs.
debian curl curl
debian nghttp nghttp2-client
debian node nodejs
python3 -c 'import grpc, websockets.sync' 2>/dev/null || pypi grpcio websockets
