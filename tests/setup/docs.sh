# What tests/docs runs.
python3 -c 'import jsonschema' 2>/dev/null || pypi jsonschema
