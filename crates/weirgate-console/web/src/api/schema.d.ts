// Made by `npm run schema` from the API's description. Do not edit.
export interface paths {
  "/api/v1/alerts/test": {
    post: operations["test_alerts"];
  };
  "/api/v1/health": {
    get: operations["health"];
  };
  "/api/v1/namespaces/{namespace}/addresses": {
    get: operations["addresses"];
    put: operations["addresses_replace"];
    patch: operations["addresses_change"];
  };
  "/api/v1/namespaces/{namespace}/addresses/file": {
    get: operations["addresses_export"];
  };
  "/api/v1/namespaces/{namespace}/addresses/history": {
    get: operations["addresses_history"];
  };
  "/api/v1/namespaces/{namespace}/addresses/rollback": {
    post: operations["addresses_roll_back"];
  };
  "/api/v1/namespaces/{namespace}/alert-rules": {
    put: operations["alerts_replace"];
    patch: operations["alerts_change"];
  };
  "/api/v1/namespaces/{namespace}/alert-rules/file": {
    get: operations["alerts_export"];
  };
  "/api/v1/namespaces/{namespace}/alert-rules/history": {
    get: operations["alerts_history"];
  };
  "/api/v1/namespaces/{namespace}/alert-rules/rollback": {
    post: operations["alerts_roll_back"];
  };
  "/api/v1/namespaces/{namespace}/alerts": {
    get: operations["alerts"];
  };
  "/api/v1/namespaces/{namespace}/instances": {
    get: operations["instances"];
  };
  "/api/v1/namespaces/{namespace}/instances/history": {
    get: operations["instance_history"];
  };
  "/api/v1/namespaces/{namespace}/lookup": {
    get: operations["lookup"];
  };
  "/api/v1/namespaces/{namespace}/overview": {
    get: operations["overview"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/explain": {
    get: operations["explain"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/impact": {
    get: operations["impact"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules": {
    get: operations["rules"];
    put: operations["rules_replace"];
    patch: operations["rules_change"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/backtest": {
    post: operations["backtest"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/file": {
    get: operations["rules_export"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/history": {
    get: operations["rules_history"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/promote": {
    post: operations["promote"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/rollback": {
    post: operations["rules_roll_back"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/rules/suggest": {
    get: operations["suggest"];
  };
  "/api/v1/namespaces/{namespace}/services/{service}/traffic": {
    get: operations["traffic"];
  };
  "/api/v1/namespaces/{namespace}/silences": {
    post: operations["silence"];
  };
  "/api/v1/namespaces/{namespace}/silences/{id}": {
    delete: operations["end_silence"];
  };
  "/api/v1/namespaces/{namespace}/topology": {
    get: operations["topology"];
  };
  "/api/v1/session": {
    get: operations["session"];
  };
  "/api/v1/tokens": {
    get: operations["tokens"];
    post: operations["create_token"];
  };
  "/api/v1/tokens/{id}": {
    delete: operations["revoke_token"];
  };
}
export type webhooks = Record<string, never>;
export interface components {
  schemas: {
    AddressBook: {
      names: components["schemas"]["NamedAddresses"][];
      revision: number;
    };
    AlertDestination: {
      kind: string;
      name: string;
    };
    AlertRule: {
      built_in: boolean;
      changed: boolean;
      error?: string | null;
      id: string;
      rule: Record<string, unknown>;
      severity?: string | null;
    };
    Alerts: {
      destinations: components["schemas"]["AlertDestination"][];
      incidents: components["schemas"]["Incident"][];
      past_silences: components["schemas"]["Silence"][];
      revision: number;
      rules: components["schemas"]["AlertRule"][];
      silences: components["schemas"]["Silence"][];
    };
    Backtest: components["schemas"]["Refused"] & {
      from?: number | null;
      requests: number;
      rules: components["schemas"]["Trial"][];
      step_ms: number;
      until?: number | null;
    };
    Base: "store" | "none";
    BreakerStates: {
      closed: number;
      half_open: number;
      open: number;
    };
    Cause: "idle" | "network" | "route" | "overflow" | "key" | "in_flight" | "failures" | "arrivals" | "slow" | "fleet" | "restarts" | "overlap" | "refused_then";
    Change: {
      after?: unknown;
      before?: unknown;
      id: string;
    };
    Charts: {
      callers: components["schemas"]["Line"][];
      changes: components["schemas"]["RuleChange"][];
      instances: number;
      latency: components["schemas"]["Latency"];
      outcomes: {
        [key: string]: number[];
      };
      pairs: components["schemas"]["Pair"][];
      pairs_left_out: number;
      range: components["schemas"]["Range"];
      routes: components["schemas"]["Line"][];
      step_ms: number;
      times: number[];
      totals: components["schemas"]["Figures"];
    };
    Delivery: {
      attempts: number;
      destination: string;
      due: number;
      error?: string | null;
      fingerprint: string;
      sent: number;
    };
    Dependent: {
      depth: number;
      name: string;
      via: string;
    };
    Draft: {
      base?: components["schemas"]["Base"] | null;
      file?: string | null;
      remove?: string[];
      set?: {
        [key: string]: unknown;
      };
    };
    Edited: {
      changes: components["schemas"]["Change"][];
      revision: number;
    };
    Effect: "refuses" | "would_refuse" | "admits" | "overridden" | "counts" | "watches" | "spares" | "names";
    Explanation: {
      caller: string;
      route: string;
      rule?: string | null;
      rules: components["schemas"]["Meeting"][];
      status?: number | null;
      verdict: string;
    };
    Figures: {
      cancelled: number;
      degraded: number;
      denied: number;
      failed: number;
      failure_share: number;
      limited: number;
      ok: number;
      p50_ms?: number | null;
      p90_ms?: number | null;
      p99_ms?: number | null;
      rate: number;
      refusal_share: number;
      refused: number;
      requests: number;
    };
    File: {
      file: string;
      revision: number;
    };
    Finding: {
      active: boolean;
      caller?: string | null;
      kind: string;
      latest?: string | null;
      route?: string | null;
      rule: string;
      since: number;
      summary: string;
    };
    Grant: {
      author: string;
      created: number;
      name: string;
      revoked_by?: string | null;
      role: components["schemas"]["Role"];
      until?: number | null;
    };
    Health: "down" | "failing" | "refusing" | "ok" | "idle";
    Impact: {
      callers: components["schemas"]["User"][];
      dependents: components["schemas"]["Dependent"][];
      unused: components["schemas"]["Unused"][];
    };
    Incident: {
      announced: boolean;
      change?: components["schemas"]["RuleChange"] | null;
      deliveries: components["schemas"]["Delivery"][];
      findings: components["schemas"]["Finding"][];
      id: string;
      namespace: string;
      resolved?: number | null;
      service?: string | null;
      severity: string;
      silenced: boolean;
      started: number;
    };
    Instance: {
      address?: string | null;
      capabilities: string[];
      host?: string | null;
      id: string;
      labels: {
        [key: string]: string;
      };
      last_heartbeat?: number | null;
      name?: string | null;
      namespace: string;
      pid?: number | null;
      revision?: number | null;
      runs_node: boolean;
      service: string;
      since: number;
      started: number;
      status: string;
      version?: string | null;
      weight: number;
    };
    InstanceEvent: {
      at: number;
      event: string;
      gap_ms?: number | null;
      instance: components["schemas"]["Instance"];
    };
    IssuedToken: {
      link: string;
      name: string;
      role: components["schemas"]["Role"];
      token: string;
    };
    Laggard: {
      address?: string | null;
      id: string;
      name?: string | null;
      revision?: number | null;
    };
    Latency: {
      p50_ms: (number | null)[];
      p90_ms: (number | null)[];
      p99_ms: (number | null)[];
    };
    Line: components["schemas"]["Figures"] & {
      name: string;
      rates: number[];
      rest: boolean;
    };
    Meeting: {
      effect: components["schemas"]["Effect"];
      kind: string;
      mode: string;
      rule: string;
      text: string;
    };
    NamedAddresses: {
      addresses: string[];
      error?: string | null;
      name: string;
    };
    NewSilence: {
      lasts: string;
      note?: string | null;
      rule?: string | null;
      service?: string | null;
    };
    NewToken: {
      name: string;
      role: components["schemas"]["Role"];
    };
    OutageReport: {
      id: string;
      resolved?: number | null;
      sent: number;
    };
    Overview: {
      range: components["schemas"]["Range"];
      services: components["schemas"]["Summary"][];
      step_ms: number;
    };
    Pair: components["schemas"]["Figures"] & {
      caller: string;
      inferred: boolean;
      peak_rate?: number | null;
      route: string;
    };
    Patch: {
      base_revision: number;
      dry_run?: boolean | null;
      lasts?: string | null;
      note?: string | null;
      remove?: string[];
      set?: {
        [key: string]: unknown;
      };
    };
    Problem: {
      detail: string;
      entry?: string | null;
      field?: string | null;
      revision?: number | null;
      status: number;
      title: string;
    };
    Promotion: {
      base_revision: number;
      dry_run?: boolean | null;
      note?: string | null;
      rules?: string[] | null;
    };
    Range: {
      from: number;
      until: number;
    };
    Refused: {
      refused_max: number;
      refused_min: number;
    };
    Replacement: {
      base_revision: number;
      dry_run?: boolean | null;
      file: string;
      note?: string | null;
    };
    Revision: {
      at: number;
      author: string;
      changes: components["schemas"]["Change"][];
      note: string;
      revision: number;
    };
    Role: "viewer" | "admin";
    Rollback: {
      base_revision: number;
      dry_run?: boolean | null;
      note?: string | null;
      revision: number;
    };
    Rollout: {
      behind: components["schemas"]["Laggard"][];
      current: number;
      nodes: number;
    };
    RuleChange: {
      at: number;
      author: string;
      note: string;
      revision: number;
      rules: string[];
    };
    RuleState: {
      breaker?: components["schemas"]["BreakerStates"] | null;
      ended: boolean;
      error?: string | null;
      id: string;
      refused: number;
      rule: Record<string, unknown>;
      shadowed: number;
      spark: number[];
    };
    Rules: {
      range: components["schemas"]["Range"];
      revision: number;
      rollout: components["schemas"]["Rollout"];
      rules: components["schemas"]["RuleState"][];
      step_ms: number;
    };
    Session: {
      firing: number;
      name: string;
      namespace: string;
      namespaces: string[];
      now: number;
      role: components["schemas"]["Role"];
      store: string;
      store_error?: string | null;
      version: string;
    };
    Share: components["schemas"]["Refused"] & {
      name: string;
      requests: number;
    };
    Silence: {
      author: string;
      ended_by?: string | null;
      from: number;
      id: string;
      namespace: string;
      note: string;
      rule?: string | null;
      service?: string | null;
      until: number;
    };
    Spark: {
      failed: number[];
      rate: number[];
      refused: number[];
    };
    Spell: components["schemas"]["Refused"] & {
      at: number;
    };
    Suggested: components["schemas"]["Suggestions"] & {
      revision: number;
    };
    Suggestion: {
      evidence: string;
      id: string;
      rule: unknown;
    };
    Suggestions: {
      file: string;
      notes: string[];
      rules: components["schemas"]["Suggestion"][];
    };
    Summary: components["schemas"]["Figures"] & {
      alerts: number;
      health: components["schemas"]["Health"];
      instances: number;
      open_breakers: number;
      recent: components["schemas"]["Figures"];
      service: string;
      spark: components["schemas"]["Spark"];
    };
    TestResult: {
      destination: string;
      error?: string | null;
    };
    Topology: {
      edges: components["schemas"]["TopologyEdge"][];
      nodes: components["schemas"]["TopologyNode"][];
      range: components["schemas"]["Range"];
    };
    TopologyEdge: components["schemas"]["Figures"] & {
      callee: string;
      caller: string;
      first_seen: number;
      health: components["schemas"]["Health"];
      last_seen: number;
    };
    TopologyNode: {
      foreign: boolean;
      health: components["schemas"]["Health"];
      instances?: number | null;
      kind: string;
      name: string;
      namespace?: string | null;
      service?: string | null;
    };
    Trial: components["schemas"]["Refused"] & {
      callers: components["schemas"]["Share"][];
      kind: string;
      mode: string;
      refused_worst: number;
      requests: number;
      routes: components["schemas"]["Share"][];
      rule: string;
      times: components["schemas"]["Spell"][];
      unknowns: components["schemas"]["Unknown"][];
    };
    Unknown: {
      cause: components["schemas"]["Cause"];
      text: string;
    };
    Unused: {
      kind: components["schemas"]["UnusedKind"];
      last_seen?: number | null;
      name: string;
      rule?: string | null;
    };
    UnusedKind: "route" | "whitelist_entry" | "rule";
    User: {
      caller: string;
      inferred: boolean;
      last_seen: number;
      requests: number;
      routes: string[];
    };
    Vitals: {
      console: string;
      outage?: components["schemas"]["OutageReport"] | null;
      store_is_away: boolean;
    };
  };
  responses: never;
  parameters: never;
  requestBodies: never;
  headers: never;
  pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
  test_alerts: {
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["TestResult"][];
        };
      };
    };
  };
  health: {
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Vitals"];
        };
      };
    };
  };
  addresses: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["AddressBook"];
        };
      };
    };
  };
  addresses_replace: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Replacement"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  addresses_change: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Patch"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  addresses_export: {
    parameters: {
      query?: {
        revision?: number;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["File"];
        };
      };
    };
  };
  addresses_history: {
    parameters: {
      query?: {
        last?: number;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Revision"][];
        };
      };
    };
  };
  addresses_roll_back: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Rollback"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  alerts_replace: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Replacement"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  alerts_change: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Patch"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  alerts_export: {
    parameters: {
      query?: {
        revision?: number;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["File"];
        };
      };
    };
  };
  alerts_history: {
    parameters: {
      query?: {
        last?: number;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Revision"][];
        };
      };
    };
  };
  alerts_roll_back: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Rollback"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  alerts: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Alerts"];
        };
      };
    };
  };
  instances: {
    parameters: {
      query?: {
        service?: string;
        filter?: string;
        all?: boolean;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Instance"][];
        };
      };
    };
  };
  instance_history: {
    parameters: {
      query?: {
        service?: string;
        filter?: string;
        last?: number;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["InstanceEvent"][];
        };
      };
    };
  };
  lookup: {
    parameters: {
      query?: {
        service?: string;
        filter?: string;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Instance"];
        };
      };
    };
  };
  overview: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Overview"];
        };
      };
    };
  };
  explain: {
    parameters: {
      query: {
        verb?: string;
        path: string;
        caller?: string;
        address?: string;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Explanation"];
        };
      };
    };
  };
  impact: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
        route?: string;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Impact"];
        };
      };
    };
  };
  rules: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Rules"];
        };
      };
    };
  };
  rules_replace: {
    parameters: {
      path: {
        namespace: string;
        service: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Replacement"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  rules_change: {
    parameters: {
      path: {
        namespace: string;
        service: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Patch"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  backtest: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Draft"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Backtest"];
        };
      };
    };
  };
  rules_export: {
    parameters: {
      query?: {
        revision?: number;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["File"];
        };
      };
    };
  };
  rules_history: {
    parameters: {
      query?: {
        last?: number;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Revision"][];
        };
      };
    };
  };
  promote: {
    parameters: {
      path: {
        namespace: string;
        service: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Promotion"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  rules_roll_back: {
    parameters: {
      path: {
        namespace: string;
        service: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["Rollback"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Edited"];
        };
      };
    };
  };
  suggest: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
        headroom?: string;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Suggested"];
        };
      };
    };
  };
  traffic: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
        step?: string;
        route?: string;
        caller?: string;
        outcome?: string;
        side?: string;
        top?: number;
      };
      path: {
        namespace: string;
        service: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Charts"];
        };
      };
    };
  };
  silence: {
    parameters: {
      path: {
        namespace: string;
      };
    };
    requestBody: {
      content: {
        "application/json": components["schemas"]["NewSilence"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Silence"];
        };
      };
    };
  };
  end_silence: {
    parameters: {
      path: {
        namespace: string;
        id: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Silence"];
        };
      };
    };
  };
  topology: {
    parameters: {
      query?: {
        since?: string;
        from?: string;
        until?: string;
      };
      path: {
        namespace: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Topology"];
        };
      };
    };
  };
  session: {
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Session"];
        };
      };
    };
  };
  tokens: {
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Grant"][];
        };
      };
    };
  };
  create_token: {
    requestBody: {
      content: {
        "application/json": components["schemas"]["NewToken"];
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["IssuedToken"];
        };
      };
    };
  };
  revoke_token: {
    parameters: {
      path: {
        id: string;
      };
    };
    responses: {
      200: {
        content: {
          "application/json": components["schemas"]["Grant"][];
        };
      };
    };
  };
}
