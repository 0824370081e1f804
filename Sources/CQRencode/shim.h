#pragma once
#include <liboath/oath.h>
#include <qrencode.h>
