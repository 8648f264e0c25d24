/* What a build with keys adds to binding.h. It stands apart, since a native build takes in every name it
 * sees. */

/* Make `radio` the transport of this node. */
void radio_attach(mp_obj_t radio, node_handle *node, tines_transport *transport);

#define TINES_KEYED_FUNCTIONS(X)
