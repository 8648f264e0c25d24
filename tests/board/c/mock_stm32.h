/* Enough of ST's HAL and of CMSIS for the fault handlers in docs/flash.md, which follow this file. A word is
 * "read" at each barrier, and faults there if it is torn. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static const uint8_t mock_flash[4] = {1, 2, 3, 4};
static struct {
    uint32_t CCR;
} mock_scb;
static bool mock_torn, mock_flag, mock_faultmask;

#define STORE_START mock_flash
#define SCB (&mock_scb)
#define SCB_CCR_BFHFNMIGN_Msk 0x100u
#define NVIC_SystemReset() abort()
#define __set_FAULTMASK(on) (mock_faultmask = (on))
#define __ISB()
#define __HAL_FLASH_GET_FLAG(flag) mock_flag
#define __HAL_FLASH_CLEAR_FLAG(flag) (mock_flag = false)
#define __HAL_FLASH_GET_FLAG_BANK1 __HAL_FLASH_GET_FLAG
#define __HAL_FLASH_CLEAR_FLAG_BANK1 __HAL_FLASH_CLEAR_FLAG

void NMI_Handler(void);
static bool flash_read(void *context, uint32_t address, uint8_t *out, size_t size);

static void __DSB(void) {
    if (!mock_torn) return;
    mock_flag = true;
#if BY_NMI
    NMI_Handler();
#else
    if (!mock_faultmask || !(SCB->CCR & SCB_CCR_BFHFNMIGN_Msk)) abort();
#endif
}

int main(void) {
    uint8_t out[2];
    mock_torn = true;
    if (flash_read(NULL, 0, out, 2)) return 1;
    mock_torn = false;
    return !flash_read(NULL, 2, out, 2) || out[1] != 4 || mock_faultmask || SCB->CCR;
}
