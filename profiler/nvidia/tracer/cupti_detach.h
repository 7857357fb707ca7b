/* Detaches CUPTI from the process between bursts. With every activity kind disabled, an attached
 * CUPTI still slows each CUDA call. Call these functions on one thread at a time. */
#pragma once

/* Subscribes to CUPTI, to see every use of a CUDA graph from now on. Returns false if CUPTI has
 * another subscriber. */
bool kw_prepare_detach(void);

/* CUPTI detaches at the end of the program's next synchronisation, on that thread. It never does
 * once the program has used a graph, whose next launch would fail. */
void kw_request_detach(void);

/* True from the request until kw_cancel_detach or kw_prepare_detach succeeds. Any CUPTI call in
 * that time could race with the detachment, or attach CUPTI again. */
bool kw_is_detaching(void);

/* Withdraws a request. Returns false if CUPTI has already detached; to attach it again, call
 * kw_prepare_detach and register the buffer callbacks. */
bool kw_cancel_detach(void);
