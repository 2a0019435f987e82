export const MCP_SCHEMA = {}
