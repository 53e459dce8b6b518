import type { IconName } from "../ui/Icon";

export const SECTIONS: readonly { label: string; path: string; icon: IconName }[] = [
  { label: "Overview", path: "/", icon: "overview" },
  { label: "Topology", path: "/topology", icon: "topology" },
  { label: "Instances", path: "/instances", icon: "instances" },
  { label: "Rules", path: "/rules", icon: "rules" },
  { label: "Alerts", path: "/alerts", icon: "alerts" },
  { label: "Address book", path: "/addresses", icon: "addresses" },
  { label: "Access", path: "/access", icon: "access" },
];
