// Writes the API's types from a running console's description: `npm run schema -- [CONSOLE_URL] [FILE]`.
import { writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const [console = "http://127.0.0.1:7070", file = "src/api/schema.d.ts"] = process.argv.slice(2);
const description = await (await fetch(new URL("/api/v1/openapi.json", console))).json();

// The pages read every problem in one place, so only the answers that were asked for need types.
for (const { responses } of Object.values(description.paths).flatMap(Object.values)) {
  for (const status of Object.keys(responses ?? {})) if (status !== "200") delete responses[status];
}
const ast = await openapiTS(description, { emptyObjectsUnknown: true });
const types = astToString(ast, { formatOptions: { removeComments: true } })
  .replace(/^ *(get|put|post|delete|options|head|patch|trace|header|cookie|query|path|requestBody)\?: never;\n/gm, "")
  .replace(/^ *parameters: \{\n *\};\n/gm, "")
  .replace(/^ *headers: \{\n.*\n *\};\n/gm, "")
  .replaceAll("    ", "  ");
writeFileSync(file, `// Made by \`npm run schema\` from the API's description. Do not edit.\n${types}`);
