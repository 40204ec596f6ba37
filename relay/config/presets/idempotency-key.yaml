# An API that follows the IETF draft "The Idempotency-Key HTTP Header Field".
# The file adds base_url, auth, idempotency.window and create.path.
#
# Checked against the draft's text (draft-ietf-httpapi-idempotency-key-header), and tested against
# a local stand-in for it.
idempotency:
  mode: replay
  header: Idempotency-Key
  quoted: true # The draft's value is a string in double quotes.
create:
  method: POST
  ref: body.id
  rules:
    - {when: 'status in [200, 201]', then: confirmed}
    - {when: status == 202, then: in_progress}
    # The first request with this key is still being processed. An id in this answer is the error's own.
    - {when: status == 409, then: in_progress, ref: "''"}
    # The draft does not say that a request is validated after its key is looked up, so none of
    # these is `replayed`: after a lost answer they end nothing.
    - {when: 'status in [400, 402, 422]', then: rejected, reason: body.title}
    # A wrong path or method.
    - {when: 'status in [404, 405]', then: not_processed}
