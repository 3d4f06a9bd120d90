"""The functions of torch.special that frit has."""

from . import _elementwise as _e
from . import _reduce as _r

erf, erfc, erfinv, expit, logit, sinc = _e.erf, _e.erfc, _e.erfinv, _e.sigmoid, _e.logit, _e.sinc
exp2, expm1, log1p, round, xlogy, i0 = _e.exp2, _e.expm1, _e.log1p, _e.round, _e.xlogy, _e.i0
gammaln, multigammaln, polygamma = _e.lgamma, _e.mvlgamma, _e.polygamma
digamma = psi = _e.digamma
logsumexp, softmax, log_softmax = _r.logsumexp, _r.softmax, _r.log_softmax

erfcx, ndtr, log_ndtr, ndtri = map(_e._unary, ("erfcx", "ndtr", "log_ndtr", "ndtri"))
i0e, i1, i1e, entr = map(_e._unary, ("i0e", "i1", "i1e", "entr"))
xlog1py = _e._binary("xlog1py")
modified_bessel_i0, modified_bessel_i1 = i0, i1
