"""Front ends show events and answer approvals. They hold no agent logic."""
