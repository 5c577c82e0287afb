package history

func userEvents() []Event { return nil }
