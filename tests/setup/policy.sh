# What tests/policy runs.
debian redis-server redis-server
debian python3 python3
