package history

func streamEvents() []Event { return nil }
