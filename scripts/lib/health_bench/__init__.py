"""The work of scripts/bench/health. Each part writes its figures as JSON to standard output."""
