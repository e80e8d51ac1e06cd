/* Glue: networks as both models' operations read and write them. */
#ifndef OPS_NETWORK_H
#define OPS_NETWORK_H

#include "mlp.h"
#include "protocol.h"

/* One network is kept at a time, and freed when the next takes its place. NULL is a refusal. */
Mlp *keep_mlp(Mlp *m);
Mlp *get_shape(const Json *in);
Mlp *get_network(const Json *in);

bool put_parameters(const Mlp *m); /* false for NULL */
void put_state(const Mlp *m);

#endif
