package verdict

// maxServerVersions bounds a service that names a new version or instance in every answer.
const maxServerVersions = 1000

// streamServers knows what the requests say of the servers that hold streams.
type streamServers struct {
	seen       map[string]bool   // versions
	byClass    map[*class]string // the latest version
	byInstance map[uint64]string // likewise, for the instances that have held a stream
}

func newStreamServers() streamServers {
	return streamServers{seen: map[string]bool{}, byClass: map[*class]string{}, byInstance: map[uint64]string{}}
}

func (s streamServers) follow(instance string) {
	hash := instanceHash(instance)
	if _, known := s.byInstance[hash]; !known && instance != "" && len(s.byInstance) < maxServerVersions {
		s.byInstance[hash] = ""
	}
}

func (s streamServers) answered(r *request) {
	if r.version == "" {
		return
	}
	if len(s.seen) < maxServerVersions {
		s.seen[r.version] = true
	}
	s.byClass[r.class] = r.version
	if _, followed := s.byInstance[r.instance]; followed {
		s.byInstance[r.instance] = r.version
	}
}

// isCurrent reports whether a stream's server is still in service: some class gets its
// version, or the same process has taken on another.
func (s streamServers) isCurrent(stream *heldStream) bool {
	for _, version := range s.byClass {
		if version == stream.version {
			return true
		}
	}
	latest := s.byInstance[instanceHash(stream.instance)]
	return latest != "" && latest != stream.version
}

// superseded reports whether requests used to get a stream's version, and no longer do.
func (s streamServers) superseded(stream *heldStream) bool {
	return s.seen[stream.version] && !s.isCurrent(stream)
}
