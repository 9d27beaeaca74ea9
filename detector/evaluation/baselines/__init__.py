"""The detectors that the default one is measured against. Each scores every account; higher is more suspicious."""
