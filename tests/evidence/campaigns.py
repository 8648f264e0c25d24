def accounts():
    return []
