package lab

// Memory returns how many bytes of the manager are resident, and the most that have been since it started.
func (m *Manager) Memory() (resident, peak int64, err error) { return m.current().Memory() }
