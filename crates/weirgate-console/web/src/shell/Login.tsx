import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isProblem, setToken, token } from "../api/client";
import { Field } from "../ui/inputs";
import { Failure } from "../ui/parts";

export function Brand(): JSX.Element {
  return (
    <>
      <img src="/assets/icon.svg" width={26} height={26} alt="" />
      <span class="label">Weirgate</span>
    </>
  );
}

export function Login({ error }: { error: Error }): JSX.Element {
  const [typed, setTyped] = useState("");
  const isRefused = isProblem(error, 401);
  const submit = (event: Event): void => {
    event.preventDefault();
    setToken(typed);
  };
  return (
    <main class="login">
      <form class="card stack" onSubmit={submit}>
        <h1 class="brand">
          <Brand />
        </h1>
        {!isRefused && <Failure error={error} />}
        <Field
          label="Token"
          type="password"
          required
          autofocus
          value={typed}
          onChange={setTyped}
          error={isRefused && token() ? "This console does not know that token. It may have been revoked." : undefined}
          hint="Paste a token, or the login link that the console printed."
        />
        <button type="submit" class="primary">
          Log in
        </button>
        <p class="hint">No token? Make one where the store can be reached:</p>
        <pre>weirgate console token create NAME --role admin</pre>
      </form>
    </main>
  );
}
