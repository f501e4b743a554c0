"""JobFlows and JobTemplates."""
