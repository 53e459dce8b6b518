# What the tests of the console's pages run. The pages themselves are built with npm.
debian chromium chromium
debian node nodejs
debian npm npm
npm ci --prefix crates/weirgate-console/web --silent --include=dev --ignore-scripts --prefer-offline --no-audit --no-fund
