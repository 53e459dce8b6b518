# What tests/console runs.
debian redis-server redis-server
python3 -c 'import aiosmtpd, schemathesis' 2>/dev/null || pypi aiosmtpd 'schemathesis>=4,<5'
