"""The functions that `import fedgauge` offers."""
