# An API that follows the IETF draft "The Idempotency-Key HTTP Header Field".
# The file adds base_url, auth, idempotency.window, create.path and create.ref.
idempotency:
  mode: replay
  header: Idempotency-Key
  quoted: true # The draft's value is a structured-field string.
create:
  method: POST
  rules:
    - {when: 'status in [200, 201]', then: confirmed}
    # The first request with this key is still being processed.
    - {when: status == 409, then: in_progress}
    # The draft also uses 422 for a key that came with another body, so none of these is `replayed`:
    # after a lost answer they end nothing.
    - {when: 'status in [400, 402, 422]', then: rejected}
    # A wrong path or method.
    - {when: 'status in [404, 405]', then: not_processed}
