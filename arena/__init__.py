"""Schedules, matches, statistics and reports."""
