#ifndef NDMI_CUDA_SECTOR_H
#define NDMI_CUDA_SECTOR_H

/* Bytes that a GPU's memory moves as one. A warp's store that covers only part of a sector costs
 * about as much as three whole ones, even if another warp stores the rest, so kernels lay their
 * threads out from a sector's start. */
enum { NDMI_SECTOR = 32 };

#endif
