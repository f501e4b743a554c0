"""Speed and memory, measured. Run them from the checkout, alone on the machine; see docs/performance.md."""
