"""What every program needs: settings, the policy file, logs, metrics and probes."""
