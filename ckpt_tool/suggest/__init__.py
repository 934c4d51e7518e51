"""Propose rules that close a diff."""
