"""The parrot: a constructed model that says whatever script its prompt holds."""
