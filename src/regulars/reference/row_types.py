"""What the types of rows in payment and settlement reports mean, in English, German, French and Spanish."""

import re

from regulars.reference.words import by_word, camel_words, fold

# Trading. Money that goes out is a refund under SALE, and the shop's own purchase under PAYMENT.
SALE, PAYMENT, REFUND, DISPUTE = "sale", "payment", "refund", "dispute"
# Money that comes off another row of its order, such as a promotion or the buyer's sales tax.
DEDUCTION = "part of another row"
TRADING = (SALE, PAYMENT, REFUND, DISPUTE, DEDUCTION)

# The other meanings are also the reasons for setting a row aside.
TRANSFER = "payout or transfer"
FEE = "the platform's fee"
LABEL = "shipping label"
HOLD = "hold or reserve"
MEMO = "memo that moves no money"
CONVERSION = "currency conversion"
OWN_PURCHASE = "the shop's own purchase"
ADJUSTMENT = "the platform's adjustment"
SHIPPING_OR_TAX = "shipping or tax"
REVERSED = "refund or dispute that was reversed"
REVERSAL = "reversal of a refund or dispute"  # which is in the same file
LATER_REVERSAL = "reversal of another file's refund or dispute"
REVERSALS = (REVERSAL, LATER_REVERSAL)
OTHER = "not the shop's trading"

# What a user can say that a type is.
ANSWERS = {"sale": PAYMENT, "refund": REFUND, "other": OTHER}

_TYPES = by_word(
    {
        SALE: "order, sale, sales, settled, capture, captured, bestellung, verkauf, commande, vente, pedido, venta, "
        "ordine, vendita, bestelling",
        PAYMENT: "payment, charge, order payment, card payment, payment received, website payment, general payment, "
        "express checkout payment, mobile payment, ebay auction payment, subscription payment, recurring payment, "
        "preapproved payment bill user payment, preapproved payment, direct credit card payment, "
        "general credit card payment, virtual terminal payment, paypal here payment, qr code payment, "
        "invoice payment, payment received for invoice, web accept payment received, shopping cart payment received, "
        "express checkout payment received, mobile payment received, recurring payment received, "
        "zahlung, kartenzahlung, website-zahlung, allgemeine zahlung, paypal express-zahlung, express-zahlung, "
        "handyzahlung, ebay-auktionszahlung, abonnementzahlung, zahlung im einzugsverfahren mit zahlungsrechnung, "
        "zahlung erhalten, paiement, paiement standard, paiement sur site marchand, paiement express checkout, "
        "paiement par paypal option+, paiement mobile, paiement général, paiement d'abonnement, paiement reçu, "
        "paiement d'enchère ebay, paiement préapprouvé d'un utilisateur de facture de paiement, pago, cobro, "
        "pago general, pago estándar, pago en sitio web, pago en el sitio web, pago exprés, pago con pago exprés, "
        "pago móvil, pago de suscripción, pago de subasta de ebay, pago recibido",
        REFUND: "refund, refunded, return, payment refund, partial refund, order refund, refunded externally, "
        "partial capture reversal, erstattung, rückerstattung, rückzahlung, retoure, remboursement, "
        "remboursement de paiement, reembolso, reembolso de pago, reembolso del pago, devolución, rimborso, "
        "terugbetaling",
        REVERSED: "chargeback reversal, chargeback reversed, chargeback won, dispute reversal, dispute won, "
        "refund failure, refunded reversed",
        DISPUTE: "chargeback, second chargeback, chargeback refund, dispute, payment dispute, claim, "
        "a-to-z guarantee claim, "
        "payment reversal, rückbuchung, zahlungsrückbuchung, fall, "
        "zahlungsstreitfall, a-bis-z-garantieantrag, erstattung durch rückbuchung, rétrofacturation, litige, "
        "réclamation, contracargo, devolución de cargo, disputa, reclamación",
        TRANSFER: "transfer, deposit, topup, debt, balance transfer, disbursement, bank deposit to pp account, "
        "general card deposit, general credit card deposit, übertrag, überweisung, einzahlung, verbindlichkeit, "
        "allgemeine abbuchung, allgemeine abbuchung – bankkonto, von nutzer eingeleitete abbuchung, "
        "bankgutschrift auf paypal-konto, allgemeine gutschrift auf kreditkarte, transfert, virement, "
        "virement standard, dépôt, solde négatif, transferir, transferencia, depósito, saldo descubierto, "
        "trasferimento, overboeking",
        FEE: "marketing, advertising, invoice deduction, payment cost, network cost, werbung, publicité, publicidad",
        LABEL: "shipping services, delivery services, versanddienstleistungen, services d'expédition, "
        "servicios de envío",
        MEMO: "memo, invoice sent, invoice received, invoice item, request sent, request received, "
        "shopping cart item, authorization, general authorization, void of authorization, authorised, received, "
        "sent for settle, sent for refund, rechnung gesendet, warenkorbartikel, allgemeine autorisierung, "
        "autorisation standard, facture envoyée, autorización general, factura enviada",
        OWN_PURCHASE: "general paypal debit card transaction, debit card transaction",
        ADJUSTMENT: "adjustment, other transaction, other adjustment, deposit correction, liquidations, "
        "liquidations adjustments, safe-t reimbursement, cash back bonus, debit card cash back bonus, anpassung, "
        "liquidationen, ajustement, ajuste, liquidaciones, modifica",
        SHIPPING_OR_TAX: "shipping, delivery, postage, tax, vat, gst, sales tax, order retrocharge, "
        "refund retrocharge, versand, steuer, ust, mwst, livraison, expédition, taxe, tva, envío, impuesto, iva",
    }
)
# A type that has one of these words is no trading, whatever its other words.
_WORDS = {
    FEE: r"\b(fees?|frais|tarifas?|commissions?|comision(es)?)\b|gebuhr",
    TRANSFER: r"\b(payouts?|withdrawal|retrait|versement|retirada|retiro)\b|auszahlung",
    LABEL: r"\b(labels?|bordereau|etiquette|etiqueta)\b|etikett",
    HOLD: r"\b(hold|reserved?|reserva|retenue?|retencion|suspension)\b|einbehalt",
    CONVERSION: r"\bconversion\b|wahrungsumrechnung",
}


def meaning_of_type(text: str) -> str | None:
    """None for an unknown type. Only a type that is known word for word is trading."""
    spaced = " ".join(camel_words(text))
    by_words = (meaning for meaning, pattern in _WORDS.items() if re.search(pattern, spaced))
    return _TYPES.get(fold(text)) or next(by_words, None)
